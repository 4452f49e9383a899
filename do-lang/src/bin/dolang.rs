fn main() {
    do_lang::cli::main()
}
