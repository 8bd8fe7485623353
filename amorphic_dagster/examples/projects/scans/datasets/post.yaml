- name: scans
  domain: post
  description: Letters as they came from the scanner, as PDF, JPG or PNG.
  file_type: others

- name: text
  domain: post
  description: The text, form fields and tables of each letter.
  file_type: others

- name: entities
  domain: post
  description: The names, places and dates in each letter.
  file_type: json

- name: mentions
  domain: post
  description: The people, organisations and places that each letter mentions.
  file_type: csv
  columns:
    - {name: letter, type: varchar}
    - {name: type, type: varchar}
    - {name: name, type: varchar}
    - {name: times, type: integer}
