/// A lock for a few instructions' work. Releasing it is a plain store, which halves the cost of a hand-off
/// between isolates. A thread that finds it held yields, in case the holder has been descheduled.
pub type Spin<T> = spin::mutex::SpinMutex<T, spin::relax::Yield>;
