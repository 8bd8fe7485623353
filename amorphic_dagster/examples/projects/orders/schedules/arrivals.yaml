name: arrivals
run: daily
on_new_files: [sales.orders, sales.invoices]
