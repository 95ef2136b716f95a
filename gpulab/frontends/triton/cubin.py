"""What NVIDIA's assembler gave each thread, read from the machine code that Triton had it make."""

import io
import struct

from elftools.elf.elffile import ELFFile

# The section .nv.info is a list of attributes. Those of this format have a value of any size after their heading.
HEADING, HAS_VALUE = struct.Struct("<BBH"), 4
FRAME_BYTES, REGISTERS = 0x11, 0x2F  # each value is a function's symbol, and then the number


def registers_and_frame_bytes(cubin: bytes) -> tuple[int, int]:
    """The most of any function in it."""
    data = ELFFile(io.BytesIO(cubin)).get_section_by_name(".nv.info").data()  # type: ignore[union-attr]
    most, offset = {REGISTERS: 0, FRAME_BYTES: 0}, 0
    while offset < len(data):
        form, attribute, size_bytes = HEADING.unpack_from(data, offset)
        offset += HEADING.size
        if form == HAS_VALUE:
            if attribute in most:
                most[attribute] = max(most[attribute], struct.unpack_from("<II", data, offset)[1])
            offset += size_bytes
    return most[REGISTERS], most[FRAME_BYTES]
