//! A terminal's settings, for `terminal.zu`.
//!
//! They travel as one list: the four words of flags, the two speeds, and then the control characters.

use std::io;

use rustix::termios::{
    self, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector,
    SpecialCodeIndex, Termios,
};
use shared_runtime::heap::{Dict, Gc, List, Value};
use shared_runtime::io::{output, terminal};
use shared_runtime::vm::{Native, Outcome, Vm};

use crate::library::dict;
use crate::library::error::{Raise, VALUE_ERROR};
use crate::library::file::{Handle, with_descriptor};
use crate::library::native::{Text, each_of, function};

pub static FUNCTIONS: [Native; 5] = [
    function!("_flag", flag),
    function!("_settings", settings),
    function!("_configure", configure),
    function!("_size", size),
    function!("_discard", |vm: &mut Vm, file: Handle| {
        with_descriptor(vm, file, |it| {
            Ok(termios::tcflush(it, QueueSelector::IOFlush)?)
        })
        .is_ok()
    }),
];

/// In the order of `TTY`'s constants for them.
const CHARACTERS: [SpecialCodeIndex; 11] = {
    use SpecialCodeIndex as It;
    [
        It::VINTR,
        It::VQUIT,
        It::VERASE,
        It::VKILL,
        It::VEOF,
        It::VTIME,
        It::VMIN,
        It::VSTART,
        It::VSTOP,
        It::VSUSP,
        It::VEOL,
    ]
};
const MOMENTS: [OptionalActions; 3] = [
    OptionalActions::Now,
    OptionalActions::Drain,
    OptionalActions::Flush,
];

/// Zero for one that this system lacks.
fn flag(_: &mut Vm, name: Text) -> usize {
    let (input, output) = (InputModes::from_name(&name), OutputModes::from_name(&name));
    let (control, local) = (ControlModes::from_name(&name), LocalModes::from_name(&name));
    let bits = input.map(|it| it.bits()).or(output.map(|it| it.bits()));
    bits.or(control.map(|it| it.bits()))
        .or(local.map(|it| it.bits()))
        .unwrap_or(0) as usize
}

fn current(vm: &mut Vm, file: Handle) -> Outcome<Termios> {
    vm.check(
        with_descriptor(vm, file, |it| Ok(termios::tcgetattr(it)?)),
        "read the terminal's settings",
    )
}

fn settings(vm: &mut Vm, file: Handle) -> Outcome<Vec<Value>> {
    let it = current(vm, file)?;
    let flags = [
        it.input_modes.bits(),
        it.output_modes.bits(),
        it.control_modes.bits(),
        it.local_modes.bits(),
    ];
    let speeds = [it.input_speed(), it.output_speed()].map(|speed| speed as usize);
    let characters = CHARACTERS.map(|index| usize::from(it.special_codes[index]));
    Ok(flags
        .map(|word| word as usize)
        .into_iter()
        .chain(speeds)
        .chain(characters)
        .map(Value::count)
        .collect())
}

fn configure(vm: &mut Vm, file: Handle, moment: usize, settings: Gc<List>) -> Outcome<bool> {
    let (mut it, settings) = (
        current(vm, file)?,
        each_of::<usize>(vm, "set_attr", settings)?,
    );
    let (
        Some(&moment),
        &[
            input,
            output,
            control,
            local,
            speed_in,
            speed_out,
            ref characters @ ..,
        ],
    ) = (MOMENTS.get(moment), &settings[..])
    else {
        return vm.fail(
            VALUE_ERROR,
            "set_attr() expects TCSANOW, TCSADRAIN or TCSAFLUSH",
        );
    };
    it.input_modes = InputModes::from_bits_retain(input as _);
    it.output_modes = OutputModes::from_bits_retain(output as _);
    it.control_modes = ControlModes::from_bits_retain(control as _);
    it.local_modes = LocalModes::from_bits_retain(local as _);
    CHARACTERS
        .into_iter()
        .zip(characters)
        .for_each(|(index, &code)| it.special_codes[index] = code as u8);
    output::flush();
    let applied = with_descriptor(vm, file, |descriptor| -> io::Result<()> {
        // Setting a speed also changes the control flags.
        if [speed_in as u32, speed_out as u32] != [it.input_speed(), it.output_speed()] {
            it.set_input_speed(speed_in as u32)?;
            it.set_output_speed(speed_out as u32)?;
        }
        Ok(terminal::change(descriptor, || {
            termios::tcsetattr(descriptor, moment, &it)
        })??)
    });
    vm.check(applied, "change the terminal's settings")
        .map(|()| true)
}

fn size(vm: &mut Vm, file: Handle) -> Outcome<Dict> {
    let size = with_descriptor(vm, file, |it| Ok(termios::tcgetwinsize(it)?));
    let size = vm.check(size, "measure the terminal")?;
    Ok(dict::record(
        vm,
        [("cols", size.ws_col), ("rows", size.ws_row)]
            .map(|(name, n)| (name, Value::int(n.into()))),
    ))
}
