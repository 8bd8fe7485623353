select
    invoice_number,
    vendor,
    invoice_date,
    total,
    sum(amount) as sum_of_lines,
    sum(amount) = total as adds_up,
    bool_or(needs_review) or sum(amount) <> total as needs_review,
    source_file
from payables.invoice_lines
group by invoice_number, vendor, invoice_date, total, source_file
order by invoice_number
