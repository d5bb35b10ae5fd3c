// Makes 2,000 orders and reports the three regions with the most sales.
const assert = require('assert');

const REGIONS = ['north', 'south', 'east', 'west', 'centre'];

function* makeOrders(count) {
  for (let i = 0, seed = 1; i < count; i++) {
    seed = (seed * 48271) % 2147483647;
    yield { region: REGIONS[seed % 5], cents: seed % 9973 };
  }
}

const amounts = new Map(REGIONS.map((region) => [region, []]));
for (const { region, cents } of makeOrders(2000)) amounts.get(region).push(cents);
const rows = [...amounts].map(([region, cents]) => ({
  region,
  count: cents.length,
  total: cents.reduce((sum, n) => sum + n, 0),
  middle: cents.sort((a, b) => a - b)[cents.length >> 1],
}));
assert.strictEqual(rows.length, REGIONS.length);
for (const { region, count, total, middle } of rows.sort((a, b) => b.total - a.total).slice(0, 3)) {
  console.log(region.padEnd(8) + `${count}`.padStart(5) + `${total}`.padStart(10) + `${middle}`.padStart(6));
}
