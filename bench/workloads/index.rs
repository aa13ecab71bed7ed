// Builds and queries a word index on two threads: iterators, trait objects, formatting and collections.
use std::collections::{BTreeMap, HashMap};

trait Score {
    fn of(&self, word: &str) -> usize;
}

struct Length;
struct Vowels;

impl Score for Length {
    fn of(&self, word: &str) -> usize {
        word.chars().count()
    }
}

impl Score for Vowels {
    fn of(&self, word: &str) -> usize {
        word.to_uppercase().matches(|c| "AEIOU".contains(c)).count()
    }
}

fn text(mut seed: u64) -> String {
    let words = (0..4000).map(|_| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        format!("{:x}e{}", seed >> 54, (seed >> 40) % 7)
    });
    words.collect::<Vec<_>>().join(" ")
}

fn search(rounds: u64) -> usize {
    let scores: Vec<Box<dyn Score>> = vec![Box::new(Length), Box::new(Vowels)];
    let mut found = 0;
    for round in 0..rounds {
        let mut counts: HashMap<String, usize> = HashMap::new();
        for word in text(round).split(' ') {
            *counts.entry(word.to_owned()).or_default() += scores.iter().map(|score| score.of(word)).sum::<usize>();
        }
        let mut ranked: Vec<_> = counts.into_iter().collect();
        ranked.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let index: BTreeMap<_, _> = ranked.into_iter().collect();
        found += index.range("a".to_string()..).count();
    }
    found
}

fn main() {
    let other = std::thread::spawn(|| search(200));
    assert!(search(200) + other.join().unwrap() > 0);
}
