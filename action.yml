name: onset
description: On main, record the test results and report what broke. On a pull request, pass the job if every failure is excused.

inputs:
  reports:
    description: The test report, or a folder or archive of them.
    required: true
  outcome:
    description: The test step's `outcome`, or the test command's exit code.
    required: true
  lake:
    description: s3://BUCKET/PATH or gs://BUCKET/PATH. By default, the `lake` of onset.toml.
  variants:
    description: What tells this leg of a matrix from the others, such as os=linux, one on a line. By default, its values.
  job:
    description: The job's name in the lake. By default, WORKFLOW/JOB.
  config:
    description: The configuration file, if it is not onset.toml.
  accept:
    description: "`true` if the tests that a pull request lacks are gone on purpose."
    default: "false"
  record:
    description: "`true` to ingest the runs of pull requests too. Their jobs then need the right to write."
    default: "false"
  snapshot:
    description: "`true` if main is to publish a summary of the lake for forks. By default, only in a public repository."
    default: ${{ github.event.repository.visibility == 'public' }}
  token:
    description: The token for the comment, which needs the permission to write pull requests.
    default: ${{ github.token }}
  binary:
    description: >-
      The URL of the onset binary, with its checksum at URL.sha256. By default, the onset on PATH, or else the binary of
      the release that this action is used at.

runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github.sh" prepare'
      env:
        BINARY: ${{ inputs.binary }}
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
        HAS_NO_SECRETS: >-
          ${{ github.event_name == 'pull_request' &&
          (github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]') }}

    - if: steps.prepare.outputs.reads-snapshot == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.prepare.outputs.snapshot }}
        key: onset-snapshot-${{ steps.prepare.outputs.unique }}
        restore-keys: onset-snapshot-

    - id: onset
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github.sh" run'
      env:
        ONSET: ${{ steps.prepare.outputs.onset }}
        READS_SNAPSHOT: ${{ steps.prepare.outputs.reads-snapshot }}
        SNAPSHOT: ${{ steps.prepare.outputs.snapshot }}
        REPORT: ${{ steps.prepare.outputs.report }}
        BASE: ${{ github.base_ref || github.event.merge_group.base_ref || github.event.repository.default_branch || github.ref_name }}
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_OUTCOME: ${{ inputs.outcome }}
        INPUT_LAKE: ${{ inputs.lake }}
        INPUT_VARIANTS: ${{ inputs.variants }}
        MATRIX: ${{ toJSON(matrix) }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_RECORD: ${{ inputs.record }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}

    - if: always() && steps.onset.outputs.has-snapshot == 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.prepare.outputs.snapshot }}
        key: onset-snapshot-${{ steps.prepare.outputs.unique }}

    - if: always() && steps.onset.outputs.has-report == 'true'
      uses: actions/upload-artifact@v7
      with:
        name: onset-report-${{ steps.prepare.outputs.unique }}
        path: ${{ steps.prepare.outputs.report }}
