fn main() {
    // The shipped skills are embedded, and cargo would not notice a new file among them.
    println!("cargo::rerun-if-changed=skills");
}
