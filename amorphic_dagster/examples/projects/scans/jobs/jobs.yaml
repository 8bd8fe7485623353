- name: mentions
  description: Counts the names in each letter.
  type: sql
  script: mentions.sql
  reads: [post.entities]
  writes: [post.mentions]
  write_mode: overwrite
