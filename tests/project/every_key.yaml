name: field-notes
version: "1.10"
description: A spoken walk through a café quarter.
category: audio
stability: beta
default_checkpoint_policy: auto_noncreative
plugins: [film]
required_skills:
  - walk/producer
  - walk/route
metadata:
  owner: Zoë
  updated: 2026-03-01
  episodes: 3
compatible_playbooks:
  recommended: [calm]
  custom_allowed: true
extensions:
  custom_scripts: false
reference_input:
  supported: true
production_modes:
  - name: short
    minutes: 2.5
orchestration:
  mode: executive-producer
  skill: walk/producer
  budget_default_usd: 0.10
  max_revisions_per_stage: 1
  max_send_backs: 0
  max_wall_time_minutes: 7.5
inputs:
  topic:
    description: Where to walk
    required: true
  stops:
    type: integer
    default: 4
    minimum: 2
    maximum: 9
  pace:
    choices: [slow, brisk]
    default: slow
  maps:
    type: path
    multiple: true
stages:
  - name: count
    agent: counter
    required_artifacts_in: [route]
    produces: [tally]
    checkpoint_required: false
    creative: false
  - name: plan
    skill: walk/route
    produces: [route, brief]
    optional_artifacts_in: [weather]
    tools_available: [search, atlas]
    required_tools: [search]
    optional_tools: [atlas]
    preferred_tools: [search]
    fallback_tools:
      search: atlas
    human_approval_default: true
    review_focus:
      - The route can be walked
    success_criteria:
      - "Tone: unhurried"
    checks:
      - fits
      - expr: size(route.stops) == inputs.stops
        message: The route has the wrong number of stops.
    llm:
      provider: ollama
      model: small:3b
      price: {input: 0.10, output: 2}
    max_turns: 5
    sub_stages:
      - name: sketch
  - name: announce
    required_artifacts_in: [tally]
    llm: embedded
