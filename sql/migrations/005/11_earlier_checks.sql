UPDATE checks SET made = FALSE WHERE detail = 'Not checked under these settings.';
UPDATE checks
SET name = 'valid_shares', detail = 'The shares of each slot add up to 100%.'
WHERE name = 'shares_tile';
