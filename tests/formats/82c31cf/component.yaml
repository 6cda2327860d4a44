# PIPELINE DEFINITION
# Name: train
# Description: Runs a TensorFlow training script, logs its memory to MLflow, and fails when it leaks.
# Inputs:
#    accept: list [Default: []]
#    allow_growth: str [Default: '']
#    args: list [Default: []]
#    baseline: str [Default: '']
#    checkpoint_dir: str [Default: '']
#    checkpoint_every: int [Default: 1.0]
#    code: system.Artifact
#    command: list [Default: []]
#    dataset: system.Artifact
#    defer_failure: bool [Default: False]
#    experiment: str [Default: '']
#    explicit: list [Default: []]
#    kfp_run_id: str [Default: '']
#    kfp_run_name: str [Default: '']
#    kfp_step: str [Default: '']
#    kfp_task_name: str [Default: '']
#    max_regression: str [Default: '']
#    memory_limit: str [Default: '']
#    model_path: str [Default: '']
#    module: str [Default: '']
#    on_leak: str [Default: 'fail']
#    output: str [Default: '']
#    packages: list [Default: []]
#    peak_budget: str [Default: '']
#    project: str [Default: '']
#    require_verdict: bool [Default: False]
#    run_name: str [Default: '']
#    script: str [Default: '']
#    source: str [Default: '']
#    strict: bool [Default: False]
#    tags: dict [Default: {}]
#    tolerance: str [Default: '']
#    tracking_uri: str [Default: '']
# Outputs:
#    exit_code: int
#    journal: system.Artifact
#    metrics: system.Metrics
#    mlflow_run_id: str
#    model: system.Model
#    recommended_memory_bytes: int
#    report: system.HTML
#    script_mlflow_run_id: str
#    summary: str
#    verdict: str
components:
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      artifacts:
        code:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: 'Code from an earlier step: a script, a folder or a zip or
            tar archive.'
          isOptional: true
        dataset:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
          description: Data from an earlier step. Its path is also in FITGUARD_DATASET.
          isOptional: true
      parameters:
        accept:
          defaultValue: []
          description: As --accept, with one item for each.
          isOptional: true
          parameterType: LIST
        allow_growth:
          defaultValue: ''
          description: As --allow-growth.
          isOptional: true
          parameterType: STRING
        args:
          defaultValue: []
          description: The script's arguments. {dataset} and {model} stand for those
            artifacts' paths.
          isOptional: true
          parameterType: LIST
        baseline:
          defaultValue: ''
          description: As --baseline.
          isOptional: true
          parameterType: STRING
        checkpoint_dir:
          defaultValue: ''
          description: As --checkpoint-dir. On a volume, it lets a retry resume. A
            new run trains anew.
          isOptional: true
          parameterType: STRING
        checkpoint_every:
          defaultValue: 1.0
          description: As --checkpoint-every.
          isOptional: true
          parameterType: NUMBER_INTEGER
        command:
          defaultValue: []
          description: A program and its arguments, as for fitguard exec, in place
            of script or module.
          isOptional: true
          parameterType: LIST
        defer_failure:
          defaultValue: false
          description: Pass with all outputs after a finished run, and leave its failure
            to a gate step.
          isOptional: true
          parameterType: BOOLEAN
        experiment:
          defaultValue: ''
          description: The MLflow experiment.
          isOptional: true
          parameterType: STRING
        explicit:
          defaultValue: []
          description: The inputs that win over [tool.fitguard] even at their defaults.
            add_training fills it in.
          isOptional: true
          parameterType: LIST
        kfp_run_id:
          defaultValue: ''
          description: Becomes the tag kfp.run_id, and tells a retry from a new run.
          isOptional: true
          parameterType: STRING
        kfp_run_name:
          defaultValue: ''
          description: Becomes the tag kfp.run_name.
          isOptional: true
          parameterType: STRING
        kfp_step:
          defaultValue: ''
          description: Becomes the tag kfp.step, and names the job if no run name
            does. add_training fills it in.
          isOptional: true
          parameterType: STRING
        kfp_task_name:
          defaultValue: ''
          description: Becomes the tag kfp.task_name.
          isOptional: true
          parameterType: STRING
        max_regression:
          defaultValue: ''
          description: As --max-regression.
          isOptional: true
          parameterType: STRING
        memory_limit:
          defaultValue: ''
          description: As --memory-limit. It does not set the pod's limit.
          isOptional: true
          parameterType: STRING
        model_path:
          defaultValue: ''
          description: A file or folder that the script saves, to be copied into the
            model artifact.
          isOptional: true
          parameterType: STRING
        module:
          defaultValue: ''
          description: The entry point as a module, as with python -m.
          isOptional: true
          parameterType: STRING
        on_leak:
          defaultValue: fail
          description: As --on-leak.
          isOptional: true
          parameterType: STRING
        output:
          defaultValue: ''
          description: A folder, say on a volume, that keeps the journal and the reports
            of every run.
          isOptional: true
          parameterType: STRING
        packages:
          defaultValue: []
          description: Extra pip requirements. They cannot change a package that the
            image has.
          isOptional: true
          parameterType: LIST
        peak_budget:
          defaultValue: ''
          description: As --peak-budget.
          isOptional: true
          parameterType: STRING
        project:
          defaultValue: ''
          description: A folder of code, in the image or on a volume.
          isOptional: true
          parameterType: STRING
        require_verdict:
          defaultValue: false
          description: As --require-verdict.
          isOptional: true
          parameterType: BOOLEAN
        run_name:
          defaultValue: ''
          description: The name of the MLflow run.
          isOptional: true
          parameterType: STRING
        script:
          defaultValue: ''
          description: The entry point's path. It is relative to the project, if there
            is one.
          isOptional: true
          parameterType: STRING
        source:
          defaultValue: ''
          description: The script's text.
          isOptional: true
          parameterType: STRING
        strict:
          defaultValue: false
          description: As --strict.
          isOptional: true
          parameterType: BOOLEAN
        tags:
          defaultValue: {}
          description: Further tags for the MLflow run.
          isOptional: true
          parameterType: STRUCT
        tolerance:
          defaultValue: ''
          description: As --tolerance.
          isOptional: true
          parameterType: STRING
        tracking_uri:
          defaultValue: ''
          description: 'The MLflow server. Default: MLFLOW_TRACKING_URI.'
          isOptional: true
          parameterType: STRING
    outputDefinitions:
      artifacts:
        journal:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        report:
          artifactType:
            schemaTitle: system.HTML
            schemaVersion: 0.0.1
      parameters:
        exit_code:
          parameterType: NUMBER_INTEGER
        mlflow_run_id:
          parameterType: STRING
        recommended_memory_bytes:
          parameterType: NUMBER_INTEGER
        script_mlflow_run_id:
          parameterType: STRING
        summary:
          parameterType: STRING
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
          \ *\n\ndef train(\n    report: Output[HTML],\n    metrics: Output[Metrics],\n\
          \    model: Output[Model],\n    journal: Output[Artifact],\n    source:\
          \ str = \"\",\n    project: str = \"\",\n    code: Input[Artifact] = None,\n\
          \    script: str = \"\",\n    module: str = \"\",\n    args: list = [],\n\
          \    packages: list = [],\n    dataset: Input[Artifact] = None,\n    model_path:\
          \ str = \"\",\n    tracking_uri: str = \"\",\n    experiment: str = \"\"\
          ,\n    run_name: str = \"\",\n    tags: dict = {},\n    kfp_run_id: str\
          \ = \"\",\n    kfp_run_name: str = \"\",\n    kfp_task_name: str = \"\"\
          ,\n    output: str = \"\",\n    on_leak: str = \"fail\",\n    tolerance:\
          \ str = \"\",\n    allow_growth: str = \"\",\n    require_verdict: bool\
          \ = False,\n    memory_limit: str = \"\",\n    checkpoint_dir: str = \"\"\
          ,\n    checkpoint_every: int = 1,\n    defer_failure: bool = False,\n  \
          \  strict: bool = False,\n    accept: list = [],\n    command: list = [],\n\
          \    explicit: list = [],\n    baseline: str = \"\",\n    max_regression:\
          \ str = \"\",\n    peak_budget: str = \"\",\n    kfp_step: str = \"\",\n\
          ) -> NamedTuple(\n    \"Outputs\",\n    [\n        (\"verdict\", str),\n\
          \        (\"exit_code\", int),\n        (\"summary\", str),\n        (\"\
          mlflow_run_id\", str),\n        (\"script_mlflow_run_id\", str),\n     \
          \   (\"recommended_memory_bytes\", int),\n    ],\n):\n    \"\"\"Runs a TensorFlow\
          \ training script, logs its memory to MLflow, and fails when it leaks.\n\
          \n    Args:\n        source: The script's text.\n        project: A folder\
          \ of code, in the image or on a volume.\n        code: Code from an earlier\
          \ step: a script, a folder or a zip or tar archive.\n        script: The\
          \ entry point's path. It is relative to the project, if there is one.\n\
          \        module: The entry point as a module, as with python -m.\n     \
          \   args: The script's arguments. {dataset} and {model} stand for those\
          \ artifacts' paths.\n        packages: Extra pip requirements. They cannot\
          \ change a package that the image has.\n        dataset: Data from an earlier\
          \ step. Its path is also in FITGUARD_DATASET.\n        model_path: A file\
          \ or folder that the script saves, to be copied into the model artifact.\n\
          \        tracking_uri: The MLflow server. Default: MLFLOW_TRACKING_URI.\n\
          \        experiment: The MLflow experiment.\n        run_name: The name\
          \ of the MLflow run.\n        tags: Further tags for the MLflow run.\n \
          \       kfp_run_id: Becomes the tag kfp.run_id, and tells a retry from a\
          \ new run.\n        kfp_run_name: Becomes the tag kfp.run_name.\n      \
          \  kfp_task_name: Becomes the tag kfp.task_name.\n        output: A folder,\
          \ say on a volume, that keeps the journal and the reports of every run.\n\
          \        on_leak: As --on-leak.\n        tolerance: As --tolerance.\n  \
          \      allow_growth: As --allow-growth.\n        require_verdict: As --require-verdict.\n\
          \        memory_limit: As --memory-limit. It does not set the pod's limit.\n\
          \        checkpoint_dir: As --checkpoint-dir. On a volume, it lets a retry\
          \ resume. A new run trains anew.\n        checkpoint_every: As --checkpoint-every.\n\
          \        defer_failure: Pass with all outputs after a finished run, and\
          \ leave its failure to a gate step.\n        strict: As --strict.\n    \
          \    accept: As --accept, with one item for each.\n        command: A program\
          \ and its arguments, as for fitguard exec, in place of script or module.\n\
          \        explicit: The inputs that win over [tool.fitguard] even at their\
          \ defaults. add_training fills it in.\n        baseline: As --baseline.\n\
          \        max_regression: As --max-regression.\n        peak_budget: As --peak-budget.\n\
          \        kfp_step: Becomes the tag kfp.step, and names the job if no run\
          \ name does. add_training fills it in.\n    \"\"\"\n    inputs = dict(locals())\n\
          \    from fitguard.kubeflow.train_step import run_train_step\n\n    return\
          \ run_train_step(inputs)\n\n"
        image: fitguard:local
pipelineInfo:
  name: train
root:
  dag:
    outputs:
      artifacts:
        journal:
          artifactSelectors:
          - outputArtifactKey: journal
            producerSubtask: train
        metrics:
          artifactSelectors:
          - outputArtifactKey: metrics
            producerSubtask: train
        model:
          artifactSelectors:
          - outputArtifactKey: model
            producerSubtask: train
        report:
          artifactSelectors:
          - outputArtifactKey: report
            producerSubtask: train
      parameters:
        exit_code:
          valueFromParameter:
            outputParameterKey: exit_code
            producerSubtask: train
        mlflow_run_id:
          valueFromParameter:
            outputParameterKey: mlflow_run_id
            producerSubtask: train
        recommended_memory_bytes:
          valueFromParameter:
            outputParameterKey: recommended_memory_bytes
            producerSubtask: train
        script_mlflow_run_id:
          valueFromParameter:
            outputParameterKey: script_mlflow_run_id
            producerSubtask: train
        summary:
          valueFromParameter:
            outputParameterKey: summary
            producerSubtask: train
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
          artifacts:
            code:
              componentInputArtifact: code
            dataset:
              componentInputArtifact: dataset
          parameters:
            accept:
              componentInputParameter: accept
            allow_growth:
              componentInputParameter: allow_growth
            args:
              componentInputParameter: args
            baseline:
              componentInputParameter: baseline
            checkpoint_dir:
              componentInputParameter: checkpoint_dir
            checkpoint_every:
              componentInputParameter: checkpoint_every
            command:
              componentInputParameter: command
            defer_failure:
              componentInputParameter: defer_failure
            experiment:
              componentInputParameter: experiment
            explicit:
              componentInputParameter: explicit
            kfp_run_id:
              componentInputParameter: kfp_run_id
            kfp_run_name:
              componentInputParameter: kfp_run_name
            kfp_step:
              componentInputParameter: kfp_step
            kfp_task_name:
              componentInputParameter: kfp_task_name
            max_regression:
              componentInputParameter: max_regression
            memory_limit:
              componentInputParameter: memory_limit
            model_path:
              componentInputParameter: model_path
            module:
              componentInputParameter: module
            on_leak:
              componentInputParameter: on_leak
            output:
              componentInputParameter: output
            packages:
              componentInputParameter: packages
            peak_budget:
              componentInputParameter: peak_budget
            project:
              componentInputParameter: project
            require_verdict:
              componentInputParameter: require_verdict
            run_name:
              componentInputParameter: run_name
            script:
              componentInputParameter: script
            source:
              componentInputParameter: source
            strict:
              componentInputParameter: strict
            tags:
              componentInputParameter: tags
            tolerance:
              componentInputParameter: tolerance
            tracking_uri:
              componentInputParameter: tracking_uri
        taskInfo:
          name: train
  inputDefinitions:
    artifacts:
      code:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: 'Code from an earlier step: a script, a folder or a zip or tar
          archive.'
        isOptional: true
      dataset:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
        description: Data from an earlier step. Its path is also in FITGUARD_DATASET.
        isOptional: true
    parameters:
      accept:
        defaultValue: []
        description: As --accept, with one item for each.
        isOptional: true
        parameterType: LIST
      allow_growth:
        defaultValue: ''
        description: As --allow-growth.
        isOptional: true
        parameterType: STRING
      args:
        defaultValue: []
        description: The script's arguments. {dataset} and {model} stand for those
          artifacts' paths.
        isOptional: true
        parameterType: LIST
      baseline:
        defaultValue: ''
        description: As --baseline.
        isOptional: true
        parameterType: STRING
      checkpoint_dir:
        defaultValue: ''
        description: As --checkpoint-dir. On a volume, it lets a retry resume. A new
          run trains anew.
        isOptional: true
        parameterType: STRING
      checkpoint_every:
        defaultValue: 1.0
        description: As --checkpoint-every.
        isOptional: true
        parameterType: NUMBER_INTEGER
      command:
        defaultValue: []
        description: A program and its arguments, as for fitguard exec, in place of
          script or module.
        isOptional: true
        parameterType: LIST
      defer_failure:
        defaultValue: false
        description: Pass with all outputs after a finished run, and leave its failure
          to a gate step.
        isOptional: true
        parameterType: BOOLEAN
      experiment:
        defaultValue: ''
        description: The MLflow experiment.
        isOptional: true
        parameterType: STRING
      explicit:
        defaultValue: []
        description: The inputs that win over [tool.fitguard] even at their defaults.
          add_training fills it in.
        isOptional: true
        parameterType: LIST
      kfp_run_id:
        defaultValue: ''
        description: Becomes the tag kfp.run_id, and tells a retry from a new run.
        isOptional: true
        parameterType: STRING
      kfp_run_name:
        defaultValue: ''
        description: Becomes the tag kfp.run_name.
        isOptional: true
        parameterType: STRING
      kfp_step:
        defaultValue: ''
        description: Becomes the tag kfp.step, and names the job if no run name does.
          add_training fills it in.
        isOptional: true
        parameterType: STRING
      kfp_task_name:
        defaultValue: ''
        description: Becomes the tag kfp.task_name.
        isOptional: true
        parameterType: STRING
      max_regression:
        defaultValue: ''
        description: As --max-regression.
        isOptional: true
        parameterType: STRING
      memory_limit:
        defaultValue: ''
        description: As --memory-limit. It does not set the pod's limit.
        isOptional: true
        parameterType: STRING
      model_path:
        defaultValue: ''
        description: A file or folder that the script saves, to be copied into the
          model artifact.
        isOptional: true
        parameterType: STRING
      module:
        defaultValue: ''
        description: The entry point as a module, as with python -m.
        isOptional: true
        parameterType: STRING
      on_leak:
        defaultValue: fail
        description: As --on-leak.
        isOptional: true
        parameterType: STRING
      output:
        defaultValue: ''
        description: A folder, say on a volume, that keeps the journal and the reports
          of every run.
        isOptional: true
        parameterType: STRING
      packages:
        defaultValue: []
        description: Extra pip requirements. They cannot change a package that the
          image has.
        isOptional: true
        parameterType: LIST
      peak_budget:
        defaultValue: ''
        description: As --peak-budget.
        isOptional: true
        parameterType: STRING
      project:
        defaultValue: ''
        description: A folder of code, in the image or on a volume.
        isOptional: true
        parameterType: STRING
      require_verdict:
        defaultValue: false
        description: As --require-verdict.
        isOptional: true
        parameterType: BOOLEAN
      run_name:
        defaultValue: ''
        description: The name of the MLflow run.
        isOptional: true
        parameterType: STRING
      script:
        defaultValue: ''
        description: The entry point's path. It is relative to the project, if there
          is one.
        isOptional: true
        parameterType: STRING
      source:
        defaultValue: ''
        description: The script's text.
        isOptional: true
        parameterType: STRING
      strict:
        defaultValue: false
        description: As --strict.
        isOptional: true
        parameterType: BOOLEAN
      tags:
        defaultValue: {}
        description: Further tags for the MLflow run.
        isOptional: true
        parameterType: STRUCT
      tolerance:
        defaultValue: ''
        description: As --tolerance.
        isOptional: true
        parameterType: STRING
      tracking_uri:
        defaultValue: ''
        description: 'The MLflow server. Default: MLFLOW_TRACKING_URI.'
        isOptional: true
        parameterType: STRING
  outputDefinitions:
    artifacts:
      journal:
        artifactType:
          schemaTitle: system.Artifact
          schemaVersion: 0.0.1
      metrics:
        artifactType:
          schemaTitle: system.Metrics
          schemaVersion: 0.0.1
      model:
        artifactType:
          schemaTitle: system.Model
          schemaVersion: 0.0.1
      report:
        artifactType:
          schemaTitle: system.HTML
          schemaVersion: 0.0.1
    parameters:
      exit_code:
        parameterType: NUMBER_INTEGER
      mlflow_run_id:
        parameterType: STRING
      recommended_memory_bytes:
        parameterType: NUMBER_INTEGER
      script_mlflow_run_id:
        parameterType: STRING
      summary:
        parameterType: STRING
      verdict:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
