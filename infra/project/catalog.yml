# A pull request is checked and compared with stable, and a merge goes to canary.
# Promoting to stable and rolling back are started by hand, under Actions. It needs:
#   the variable BOOTSEAL_URL
#   the secret BOOTSEAL_READ_TOKEN, with the read scope
#   the secret BOOTSEAL_PUBLISH_TOKEN, with the publish scope, in an environment "broker" that only main may use
# Promoting is refused once a platform step of the revision has failed on any instance. When you have canary
# VMs, set the variable BOOTSEAL_MIN_READY, and it also waits up to ten minutes for that many good boots.
name: Catalog

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      action:
        description: What to do with stable
        type: choice
        options: [promote, rollback]
      revision:
        description: To promote, the revision that you tested on canary. To roll back, nothing, or the one to go back to
        type: string
      force:
        description: Promote even a revision that has failed, or that was rolled back
        type: boolean
  schedule:
    - cron: "17 6 * * *"

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  BOOTSEAL_URL: ${{ vars.BOOTSEAL_URL }}
  BOOTSEAL: vendor/bootseal/dist/cli/bootseal.js

jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &node
        uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Check
        run: node "$BOOTSEAL" check catalog
      - name: Compare with stable
        # A fork's pull request gets no secrets.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          BOOTSEAL_TOKEN: ${{ secrets.BOOTSEAL_READ_TOKEN }}
        # Indented, so that the summary shows the catalog's text as text.
        run: node "$BOOTSEAL" diff catalog --channel stable | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"

  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: broker
    concurrency: canary
    steps:
      - *checkout
      - *node
      - name: Publish to canary
        env:
          BOOTSEAL_TOKEN: ${{ secrets.BOOTSEAL_PUBLISH_TOKEN }}
        run: node "$BOOTSEAL" publish catalog --channel canary | tee -a "$GITHUB_STEP_SUMMARY"

  stable:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    environment: broker
    concurrency:
      group: stable
      # A rollback must not queue behind a promotion that is waiting for boots.
      cancel-in-progress: ${{ inputs.action == 'rollback' }}
    steps:
      - *checkout
      - *node
      - name: Promote the tested revision, or roll back
        env:
          BOOTSEAL_TOKEN: ${{ secrets.BOOTSEAL_PUBLISH_TOKEN }}
          ACTION: ${{ inputs.action }}
          REVISION: ${{ inputs.revision }}
          FORCE: ${{ inputs.force }}
          MIN_READY: ${{ vars.BOOTSEAL_MIN_READY }}
        # A merge may have moved canary since the test, and promote then refuses.
        run: |
          if [ "$ACTION" = promote ]; then
            gate=(--min-ready "${MIN_READY:-0}" --wait 600)
            if [ "$FORCE" = true ]; then gate+=(--force); fi
            node "$BOOTSEAL" promote --channel stable --revision "$REVISION" "${gate[@]}"
          else
            node "$BOOTSEAL" rollback --channel stable ${REVISION:+--to "$REVISION"}
          fi
      - name: Show how the channels' revisions have booted
        if: ${{ !cancelled() }}
        env:
          BOOTSEAL_TOKEN: ${{ secrets.BOOTSEAL_PUBLISH_TOKEN }}
        # Indented, so that the summary shows the guests' text as text.
        run: node "$BOOTSEAL" status | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"

  doctor:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - *checkout
      - *node
      - name: Check the broker, and how long its keyset has left
        env:
          BOOTSEAL_TOKEN: ${{ secrets.BOOTSEAL_READ_TOKEN }}
        run: node "$BOOTSEAL" doctor --trust keys/trust.json
