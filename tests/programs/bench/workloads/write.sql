-- Inserts, updates and deletes, with indexes and a trigger to keep up.
CREATE TABLE account(id INTEGER PRIMARY KEY, name TEXT UNIQUE, branch INTEGER, balance INTEGER);
CREATE INDEX by_branch ON account(branch, balance);
CREATE TABLE history(account INTEGER, change INTEGER);
CREATE TRIGGER audit AFTER UPDATE ON account BEGIN
  INSERT INTO history VALUES (new.id, new.balance - old.balance);
END;

BEGIN;
INSERT INTO account
  SELECT value, printf('holder %x', value * 7919 % 1000003), value % 100, value * 31 % 5000
  FROM generate_series(1, 60000);
UPDATE account SET balance = balance + branch WHERE id % 2 = 0;
DELETE FROM account WHERE balance % 5 = 0;
COMMIT;

SELECT count(*), sum(balance), (SELECT sum(change) FROM history) FROM account;
