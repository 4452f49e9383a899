fn main() {
    zuri::cli::main()
}
