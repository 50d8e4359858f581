SELECT slot, arm FROM {{ schema }}.absences WHERE retired
