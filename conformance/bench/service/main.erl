-module(main).
-export([main/0, init/1, handle_call/3]).
-define(SIZE, 100).

main() ->
    {ok, Account} = gen_server:start(?MODULE, 0, []),
    io:format("~b~n", [calls(Account, 0, 0)]).

calls(_, ?SIZE, Total) -> Total;
calls(Account, I, Total) -> calls(Account, I + 1, Total + gen_server:call(Account, {add, I rem 7})).

init(Balance) -> {ok, Balance}.

handle_call({add, Amount}, _, Balance) -> {reply, Balance + Amount, Balance + Amount}.
