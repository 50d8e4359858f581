SELECT period FROM {{ schema }}.periods WHERE period BETWEEN {{ first }} AND {{ last }}
