-- Reports: joins, groups, a window, a correlated subquery and a search of text.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, day TEXT, amount INTEGER);
INSERT INTO customer SELECT value, 'customer ' || value, value % 12 FROM generate_series(1, 2000);
INSERT INTO sale
  SELECT value, value * 7919 % 2000 + 1, date('2020-01-01', (value % 1000) || ' days'), value % 997
  FROM generate_series(1, 50000);
CREATE INDEX by_customer ON sale(customer);

SELECT region, substr(day, 1, 4) AS year, count(*), sum(amount)
  FROM sale JOIN customer ON customer.id = sale.customer GROUP BY region, year ORDER BY 1, 2;
SELECT max(running) FROM (
  SELECT sum(amount) OVER (PARTITION BY customer ORDER BY day, id) AS running FROM sale);
SELECT count(*) FROM customer
  WHERE (SELECT avg(amount) FROM sale WHERE sale.customer = customer.id) > 500;
SELECT count(DISTINCT day) FROM sale JOIN customer ON customer.id = sale.customer
  WHERE name LIKE '%1_7%';
