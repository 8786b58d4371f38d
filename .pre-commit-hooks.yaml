- id: prefixguard
  name: prefixguard
  description: Follow volatile values into system prompts and tools.
  entry: prefixguard lint --force-exclude
  language: python
  # Python, notebooks, every kind of file that a prompt may be loaded from, and scripts.
  files: \.(py|pyw|ipynb|j2|jinja2?|tmpl|tpl|template|prompt|mustache|hbs|md|txt|xml|html|ya?ml|json|toml)$|(^|/)[^./]+$
  types: [text]
  require_serial: true
