- {name: batches, domain: payables, file_type: pdf}
- {name: documents, domain: payables, file_type: pdf}

# A row that breaks a type or a rule fails its invoice, and no other.
- name: invoice_lines
  domain: payables
  file_type: csv
  columns:
    - {name: invoice_number, type: varchar, required: true, pattern: 'INV-\d+'}
    - {name: vendor, type: varchar, required: true}
    - {name: invoice_date, type: date, required: true}
    - {name: total, type: "decimal(12,2)", required: true}
    - {name: description, type: varchar, required: true}
    - {name: quantity, type: integer, min: 1}
    - {name: amount, type: "decimal(12,2)", required: true}
    # The extractor fills these itself.
    - {name: amount_page, type: integer}
    - {name: amount_found_in_text, type: boolean}
    - {name: needs_review, type: boolean}
    - {name: flags, type: varchar}
    - {name: source_file, type: varchar}

- name: invoices
  domain: payables
  file_type: csv
  columns:
    - {name: invoice_number, type: varchar}
    - {name: vendor, type: varchar}
    - {name: invoice_date, type: date}
    - {name: total, type: "decimal(12,2)"}
    - {name: sum_of_lines, type: "decimal(12,2)"}
    - {name: adds_up, type: boolean}
    - {name: needs_review, type: boolean}
    - {name: source_file, type: varchar}
