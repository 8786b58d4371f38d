- id: prefixguard
  name: prefixguard
  description: Follow volatile values into system prompts and tools.
  entry: prefixguard lint --force-exclude
  language: python
  types_or: [python, jinja]
  require_serial: true
