- id: fitguard-check
  name: fitguard check
  description: Finds memory leaks in TensorFlow training scripts and notebooks.
  entry: fitguard check
  language: python
  types_or: [python, jupyter]
