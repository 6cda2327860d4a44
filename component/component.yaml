# PIPELINE DEFINITION
# Name: train
# Description: Runs a TensorFlow training script, logs its memory to MLflow, and fails when it leaks.
# Inputs:
#    args: list [Default: []]
#    on_leak: str [Default: 'fail']
#    script: str [Default: '']
#    source: str [Default: '']
#    tracking_uri: str [Default: '']
# Outputs:
#    report: system.HTML
#    verdict: str
components:
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      parameters:
        args:
          defaultValue: []
          description: The script's arguments.
          isOptional: true
          parameterType: LIST
        on_leak:
          defaultValue: fail
          description: fail, stop or warn.
          isOptional: true
          parameterType: STRING
        script:
          defaultValue: ''
          description: The script's path.
          isOptional: true
          parameterType: STRING
        source:
          defaultValue: ''
          description: The script's text.
          isOptional: true
          parameterType: STRING
        tracking_uri:
          defaultValue: ''
          description: The MLflow server.
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      artifacts:
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
      parameters:
        verdict:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(\n    report: Output[HTML],\n    source: str = \"\",\n\
          \    script: str = \"\",\n    args: list = [],  # type: ignore[type-arg]\
          \  # noqa: B006\n    tracking_uri: str = \"\",\n    on_leak: str = \"fail\"\
          ,\n) -> NamedTuple(\"Outputs\", [(\"verdict\", str)]):  # type: ignore[valid-type]\n\
          \    \"\"\"Runs a TensorFlow training script, logs its memory to MLflow,\
          \ and fails when it leaks.\n\n    Args:\n        source: The script's text.\n\
          \        script: The script's path.\n        args: The script's arguments.\n\
          \        tracking_uri: The MLflow server.\n        on_leak: fail, stop or\
          \ warn.\n    \"\"\"\n    inputs = dict(locals())\n    from fitguard.kubeflow.train_step\
          \ import run_train_step\n\n    return run_train_step(**inputs)\n\n"
        image: fitguard:local
pipelineInfo:
  name: train
root:
  dag:
    outputs:
      artifacts:
        report:
          artifactSelectors:
          - outputArtifactKey: report
            producerSubtask: train
      parameters:
        verdict:
          valueFromParameter:
            outputParameterKey: verdict
            producerSubtask: train
    tasks:
      train:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-train
        inputs:
          parameters:
            args:
              componentInputParameter: args
            on_leak:
              componentInputParameter: on_leak
            script:
              componentInputParameter: script
            source:
              componentInputParameter: source
            tracking_uri:
              componentInputParameter: tracking_uri
        taskInfo:
          name: train
  inputDefinitions:
    parameters:
      args:
        defaultValue: []
        description: The script's arguments.
        isOptional: true
        parameterType: LIST
      on_leak:
        defaultValue: fail
        description: fail, stop or warn.
        isOptional: true
        parameterType: STRING
      script:
        defaultValue: ''
        description: The script's path.
        isOptional: true
        parameterType: STRING
      source:
        defaultValue: ''
        description: The script's text.
        isOptional: true
        parameterType: STRING
      tracking_uri:
        defaultValue: ''
        description: The MLflow server.
        isOptional: true
        parameterType: STRING
  outputDefinitions:
    artifacts:
      report:
        artifactType:
          schemaTitle: system.HTML
          schemaVersion: 0.0.1
    parameters:
      verdict:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
