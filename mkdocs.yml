site_name: Earmark
site_dir: build/site
use_directory_urls: false  # so that the site opens from disk
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences

# `make docs` passes --strict, which makes each warning an error.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Tutorials: [tutorial-field.md, tutorial-research.md]
  - Manual:
      - commands.md
      - python.md
      - detecting.md
      - review.md
      - summary.md
      - training.md
      - classifiers.md
      - encoders.md
      - models.md
      - postprocessing.md
      - metrics.md
      - formats.md
      - Migrating: migrating.md
      - versions.md
      - glossary.md
  - Reference: [reference/functions.md, reference/classes.md, reference/inputs.md]
  - Project: [benchmarks.md, accuracy.md, architecture.md, papers.md]
