-module(main).
-export([main/0]).
-define(SIZE, 10).

main() ->
    Main = self(),
    process_flag(message_queue_data, off_heap),
    [spawn(fun() -> produce(Main, Id, 0) end) || Id <- lists:seq(0, 99)],
    io:format("~b~n", [collect(?SIZE * 100, 0)]).

produce(_, _, ?SIZE) -> ok;
produce(Main, Id, I) -> Main ! Id + I, produce(Main, Id, I + 1).

collect(0, Total) -> Total;
collect(Left, Total) -> receive N -> collect(Left - 1, Total + N) end.
