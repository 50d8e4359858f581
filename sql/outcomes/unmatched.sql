-- One row: what became of the outcomes that have begun to count.
SELECT
    CAST(sum(CASE WHEN share IS NULL THEN copies ELSE 0 END) AS BIGINT) AS missing,
    min(CASE WHEN share IS NULL THEN substr(coalesce(impression, slot || ' / ' || arm), 1, 80) END) AS example,
    CAST(sum(CASE WHEN share < 1 AND impression IS NOT NULL THEN copies ELSE 0 END) AS BIGINT) AS shared
FROM outcome_changes
LEFT JOIN (SELECT digest, min(share) AS share FROM credits GROUP BY digest) AS credited USING (digest)
WHERE section = {{ section }} AND why = 'new'
