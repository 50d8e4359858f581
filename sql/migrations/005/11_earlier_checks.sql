UPDATE checks SET made = FALSE WHERE detail = 'Not checked under these settings.';
