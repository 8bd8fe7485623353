name: invoices
description: Splits a merged PDF into invoices, extracts their lines, and checks that each adds up.
nodes:
  - name: split
    type: document_splitter
    source: payables.batches
    target: payables.documents
    file_description: Invoices from suppliers, of one or more pages each.
    starting_point_of_file: The page starts with the word INVOICE and a number.
    ending_point_of_file: The page has the line "Total due".
    max_calls: 100
  - name: extract
    type: field_extractor
    source: payables.documents
    target: payables.invoice_lines
    include: "*-document.pdf"
    extraction_instructions: Dates are printed with the day first.
    output_schema:
      properties:
        invoice_number: {type: string, required: true}
        vendor: {type: string, required: true}
        invoice_date: {type: string, format: date, required: true}
        total: {type: number, required: true}
        lines:
          type: array
          items:
            properties:
              description: {type: string}
              quantity: {type: integer}
              amount: {type: number}
    rows_from: lines
    max_calls: 100
  - {name: reconcile, type: etl_job, resource: reconcile}
graph:
  split: {success: [extract]}
  extract: {success: [reconcile]}
