use std::collections::BTreeMap;

fn main() {
    let mut counts = BTreeMap::new();
    for word in std::env::args().flat_map(|arg| arg.split('/').map(str::to_owned).collect::<Vec<_>>()) {
        *counts.entry(word).or_insert(0usize) += 1;
    }
    let mut sizes: Vec<_> = counts.iter().map(|(word, count)| word.len() * count).collect();
    sizes.sort_unstable();
    println!("{:?}", sizes);
}
