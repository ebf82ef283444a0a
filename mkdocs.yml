site_name: gpuyard
site_description: Schedule shared GPU clusters with reinforcement learning
strict: true
theme:
  name: material
  font: false  # the site loads nothing from elsewhere
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.superfences, tables, {toc: {permalink: true}}]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_root_heading: true, show_source: false, heading_level: 2}
nav:
  - Start here: index.md
  - Tutorials:
      - For a researcher: tutorials/researcher.md
      - For an operator: tutorials/operator.md
      - For an engineer: tutorials/engineer.md
  - The simulation:
      - model.md
      - cluster.md
      - baselines.md
      - metrics.md
      - files.md
  - Research:
      - environment.md
      - features.md
      - training.md
      - guards.md
      - real-logs.md
      - leaderboard.md
      - results.md
      - speed.md
      - studies.md
  - Your own cluster:
      - logs.md
      - calibration.md
      - what-if.md
      - reports.md
      - export-config.md
  - Deploying:
      - deploying.md
      - slurm.md
      - kubernetes.md
      - snapshots.md
  - Reference:
      - api.md
      - reference.md
      - architecture.md
