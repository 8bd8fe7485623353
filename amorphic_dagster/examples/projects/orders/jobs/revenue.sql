with invoiced as (
    select order_id, sum(total) as total from sales.invoice_totals group by order_id
)
select country, count(*) as orders, sum(amount) as revenue, coalesce(sum(total), 0) as invoiced
from sales.orders
left join invoiced using (order_id)
group by country
