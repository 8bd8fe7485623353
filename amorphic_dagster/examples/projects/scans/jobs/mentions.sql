select regexp_replace(source_file, '-text\.txt$', '') as letter, type, text as name, count(*) as times
from post.entities__entities
where type in ('PERSON', 'ORGANIZATION', 'LOCATION')
group by all
order by all
