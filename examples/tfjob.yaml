# Two workers under Kubeflow's Training Operator v1. Push the image, and put the script in a ConfigMap:
#   kubectl create configmap train-script --from-file=train.py=examples/multi_worker.py
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: guarded-training
spec:
  # By default the job succeeds as soon as worker 0 does, before another worker's exit code 23 is seen.
  # A Chief replica would decide alone whatever this says, so there is none: worker 0 is the chief.
  successPolicy: AllWorkers
  runPolicy:
    # When one worker fails, the others still have their reports to send.
    cleanPodPolicy: None
  tfReplicaSpecs:
    Worker:
      replicas: 2
      # OnFailure would retry a leak, and ExitCode a worker that ran out of memory (137).
      restartPolicy: Never
      template:
        metadata:
          annotations:
            sidecar.istio.io/inject: "false"
        spec:
          containers:
            - name: tensorflow # The operator looks for this name.
              image: fitguard:local
              command: [fitguard, run, --experiment, distributed, /code/train.py]
              env:
                - name: MLFLOW_TRACKING_URI
                  value: http://mlflow:5000
              resources:
                limits:
                  memory: 4Gi
              volumeMounts:
                - name: code
                  mountPath: /code
          volumes:
            - name: code
              configMap:
                name: train-script
