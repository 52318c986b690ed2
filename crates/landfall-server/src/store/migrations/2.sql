-- Sessions, and a browser's credentials for one service, are tokens too. Each goes with the token that made it.
ALTER TABLE tokens ADD COLUMN kind TEXT NOT NULL DEFAULT 'api';
ALTER TABLE tokens ADD COLUMN parent TEXT;
ALTER TABLE tokens ADD COLUMN name TEXT;
ALTER TABLE tokens ADD COLUMN group_names TEXT NOT NULL DEFAULT '[]';
ALTER TABLE tokens ADD COLUMN is_from_provider BIGINT NOT NULL DEFAULT 0;

-- What a workload counts against its user's limits, in millicores, bytes and GPUs.
ALTER TABLE duties ADD COLUMN cpu BIGINT NOT NULL DEFAULT 0;
ALTER TABLE duties ADD COLUMN memory BIGINT NOT NULL DEFAULT 0;
ALTER TABLE duties ADD COLUMN gpu BIGINT NOT NULL DEFAULT 0;
-- The upload that must stay until it has ended.
ALTER TABLE duties ADD COLUMN upload TEXT;
-- When a service was last used.
ALTER TABLE duties ADD COLUMN used BIGINT;

-- The archives in the storage. A row is made before its archive and deleted after it, so that none is ever forgotten.
CREATE TABLE files (
  id TEXT PRIMARY KEY, -- a result has its workload's
  owner TEXT NOT NULL,
  kind TEXT NOT NULL, -- upload, result, or expired
  created BIGINT NOT NULL
);
CREATE INDEX files_by_age ON files (kind, created);
