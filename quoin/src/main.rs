fn main() {
    quoin::cli::main()
}
