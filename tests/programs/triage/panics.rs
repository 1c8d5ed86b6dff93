// Panics that reach abort by different ways through Rust's library. The argument names one.
struct Table(Vec<u32>);

impl std::fmt::Display for Table {
    #[inline(never)]
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.0[7])
    }
}

#[inline(never)]
fn parse(text: &str) -> u32 {
    text.parse::<u32>().unwrap() + 1
}

fn main() {
    let name = std::env::args().nth(1).unwrap();
    if name == "display" {
        println!("{}", Table(vec![1]));
    }
    println!("{}", parse(&name));
}
