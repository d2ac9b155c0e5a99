- id: reflectfsm-lint
  name: reflectfsm lint
  description: Finds faults in the prose of Markdown and text files.
  entry: reflectfsm lint
  language: python
  files: (?i)\.(md|mdx|markdown|txt)$
  require_serial: true

- id: reflectfsm-fix
  name: reflectfsm fix
  description: Mends the sentences at fault, and changes no other byte.
  entry: reflectfsm fix --write
  language: python
  files: (?i)\.(md|mdx|markdown|txt)$
  require_serial: true
