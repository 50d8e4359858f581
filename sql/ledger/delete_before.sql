DELETE FROM {{ table }} WHERE period < {{ before }}
