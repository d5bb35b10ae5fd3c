// Makes 2,000 orders and reports the three regions with the most sales.
use std::collections::HashMap;

const REGIONS: [&str; 5] = ["north", "south", "east", "west", "centre"];

fn main() {
    let mut amounts: HashMap<&str, Vec<u64>> = HashMap::new();
    let mut seed: u64 = 1;
    for _ in 0..2000 {
        seed = seed * 48271 % 2147483647;
        amounts.entry(REGIONS[(seed % 5) as usize]).or_default().push(seed % 9973);
    }
    let mut rows: Vec<_> = amounts.into_iter().map(|(region, cents)| (cents.iter().sum::<u64>(), region, cents)).collect();
    rows.sort_by(|a, b| b.0.cmp(&a.0));
    for (total, region, cents) in rows.iter_mut().take(3) {
        cents.sort();
        println!("{:<8}{:>5}{:>10}{:>6}", region, cents.len(), total, cents[cents.len() / 2]);
    }
}
