SELECT period, views FROM {{ schema }}.periods WHERE period BETWEEN {{ first }} AND {{ last }}
