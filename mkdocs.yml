site_name: adjudge
site_description: Certified labels and evaluations from the votes of unreliable sources.
use_directory_urls: false  # so that the built site also opens from a folder
hooks: [docs/hooks.py]
exclude_docs: "*.py*"
watch: [README.md, CHANGELOG.md, src]

nav:
  - Home: index.md
  - Get started:
      - tutorial.md
      - migrating.md
      - glossary.md
  - Evaluate systems:
      - evaluation.md
  - Label items:
      - labelling.md
      - numbers.md
      - open-answers.md
      - structured-votes.md
      - spans.md
      - models.md
  - Check the labels:
      - review.md
      - checking.md
      - certificate.md
      - label-issues.md
  - Assess and choose sources:
      - sources.md
      - routing.md
  - Read your data:
      - files.md
      - exports.md
      - scale.md
  - Learn from features:
      - losses.md
      - structured.md
      - consistency.md
      - multiclass.md
      - zero-shot.md
      - lab.md
  - Methods and figures:
      - model.md
      - worst-case.md
      - benchmarks.md
      - speed.md
  - Reference:
      - reference/commands.md
      - reference/adjudge.md
      - reference/losses.md
      - reference/structured.md
      - reference/multiclass.md
      - reference/zeroshot.md
      - reference/learners.md
      - reference/study.md
  - The project:
      - architecture.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: readthedocs
  highlightjs: false  # Pygments does it, so the site fetches nothing from elsewhere
extra_css: [manual.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight: {noclasses: true, pygments_style: xcode}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
