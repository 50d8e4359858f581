-- One row per row of a published view.
SELECT {{ columns }} FROM {{ table }}
