name: reconcile
type: sql
script: reconcile.sql
reads: [payables.invoice_lines]
writes: [payables.invoices]
write_mode: overwrite
