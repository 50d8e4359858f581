SELECT max(period) AS period FROM {{ schema }}.periods WHERE period < {{ before }}
