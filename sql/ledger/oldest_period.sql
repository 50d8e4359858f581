SELECT min(period) AS period FROM {{ schema }}.periods
