select regexp_replace(source_file, '-text\.txt$', '') as letter, type, text as name, count(*) as times
from post.entities__entities
where type in ('PERSON', 'ORGANIZATION', 'LOCATION')
  and confidence >= 0.98  -- the model is less sure of a capitalised word in a table, which is seldom a name
group by all
order by all
