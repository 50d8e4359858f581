SELECT file, stamp FROM {{ schema }}.files
