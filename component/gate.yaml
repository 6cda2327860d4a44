# PIPELINE DEFINITION
# Name: gate
# Description: Fails in place of a train step that ran with defer_failure. Later steps should depend on this one.
# Inputs:
#    exit_code: int
#    summary: str [Default: '']
components:
  comp-gate:
    executorLabel: exec-gate
    inputDefinitions:
      parameters:
        exit_code:
          description: The train step's output of that name.
          parameterType: NUMBER_INTEGER
        summary:
          defaultValue: ''
          description: The train step's output of that name.
          isOptional: true
          parameterType: STRING
deploymentSpec:
  executors:
    exec-gate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef gate(exit_code: int, summary: str = \"\"):  # type: ignore[no-untyped-def]\n\
          \    \"\"\"Fails in place of a train step that ran with defer_failure. Later\
          \ steps should depend on this one.\n\n    Args:\n        exit_code: The\
          \ train step's output of that name.\n        summary: The train step's output\
          \ of that name.\n    \"\"\"\n    import sys\n\n    print(f\"fitguard: {summary}\"\
          , file=sys.stderr)\n    if exit_code:\n        sys.exit(int(exit_code))\n\
          \n"
        image: fitguard:local
pipelineInfo:
  name: gate
root:
  dag:
    tasks:
      gate:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-gate
        inputs:
          parameters:
            exit_code:
              componentInputParameter: exit_code
            summary:
              componentInputParameter: summary
        taskInfo:
          name: gate
  inputDefinitions:
    parameters:
      exit_code:
        description: The train step's output of that name.
        parameterType: NUMBER_INTEGER
      summary:
        defaultValue: ''
        description: The train step's output of that name.
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
