"""Configures the middleware and the allocator for large frames."""

import ctypes
import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

PROFILE_PATH = Path(__file__).with_name("large_frames.xml")
STOCK_SEGMENT_BYTES = 512 << 10
_PROFILE_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
_LEGACY_PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
_UDP_BUFFER_BYTES = 32 << 20  # Linux limits it to net.core.rmem_max
_UDP_READER_PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<data_reader profile_name="{topic}"><unicastLocatorList><locator><udpv4/></locator></unicastLocatorList></data_reader>
</profiles>"""
# DomainParticipantFactory::get_instance() and ::load_XML_profiles_string(const char*, size_t)
_FACTORY_SYMBOL_PREFIX = "_ZN8eprosima7fastdds3dds24DomainParticipantFactory"
_FACTORY_SYMBOL_SUFFIXES = "12get_instanceEv", "24load_XML_profiles_stringEPKcm"


def get_profile_variable() -> str:
    """Return the name of Fast DDS's profile variable. Kilted (rclpy 9) renamed it, and warns about the old name."""
    from importlib.metadata import version

    major_version = int(version("rclpy").split(".")[0])
    return _PROFILE_VARIABLE if major_version >= 9 else _LEGACY_PROFILE_VARIABLE


def use_large_frame_profile() -> None:
    """Select the large-frame Fast DDS profile, unless the user has set one. Call it before ROS starts."""
    if not (os.environ.get(_PROFILE_VARIABLE) or os.environ.get(_LEGACY_PROFILE_VARIABLE)):
        os.environ[get_profile_variable()] = str(PROFILE_PATH)


@cache
def select_udp_transport(topic: str) -> bool:
    """Make later subscriptions to `topic` receive by UDP. Return False unless the middleware is Fast DDS.

    rclpy cannot select a transport, but rmw_fastrtps applies the profile that has the topic's name.
    """
    try:
        library = ctypes.CDLL("librmw_fastrtps_cpp.so", os.RTLD_NOLOAD)
        get_factory, load_profiles = (library[_FACTORY_SYMBOL_PREFIX + suffix] for suffix in _FACTORY_SYMBOL_SUFFIXES)
    except (OSError, AttributeError):
        return False
    get_factory.restype = ctypes.c_void_p
    load_profiles.argtypes = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
    profile = _UDP_READER_PROFILE.format(topic=topic).encode()
    return bool(load_profiles(get_factory(), profile, len(profile)) == 0)


def enlarge_udp_buffers() -> int:
    """Let each UDP socket of this process queue whole frames, and return the bytes that one can queue.

    A buffer takes memory only while it holds data.
    """
    buffer_bytes = 0
    for path in filter(Path.is_socket, Path("/proc/self/fd").iterdir()):
        with suppress(OSError), socket.fromfd(int(path.name), socket.AF_INET, socket.SOCK_DGRAM) as duplicate:
            if duplicate.getsockopt(socket.SOL_SOCKET, socket.SO_PROTOCOL) == socket.IPPROTO_UDP:
                duplicate.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _UDP_BUFFER_BYTES)
                # Linux reports twice the size, to allow for its own bookkeeping.
                buffer_bytes = duplicate.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2
    return buffer_bytes


def reuse_frame_memory() -> None:
    """Make glibc reuse frame-sized blocks. By default it maps and unmaps each, which costs more than the copy."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
    libc.mallopt(_M_ARENA_MAX, 1)  # otherwise each thread's arena retains its own free blocks


def release_free_memory() -> None:
    """Return the free heap pages, such as those left by loading a model, to the operating system."""
    ctypes.CDLL(None).malloc_trim(0)
