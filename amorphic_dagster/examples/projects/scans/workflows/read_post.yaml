name: read_post
description: Reads new scans, finds the names in them, and counts those.
nodes:
  - {name: read, type: textract, source: post.scans, target: post.text, features: [Text, Forms, Tables]}
  - name: find_names
    type: comprehend
    source: post.text
    include: "*-text.txt"
    target: post.entities
    features: [Entities]
    language: en
  - {name: count, type: etl_job, resource: mentions}
graph:
  read: {success: [find_names]}
  find_names: {success: [count]}
