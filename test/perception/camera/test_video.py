import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

from fire_common.errors import FireError, SourceLostError
from fire_common.io.lazy_image import resize_image
from fire_perception.camera.live_video import LiveVideoReader
from fire_perception.camera.media_files import describe_skipped_files, is_video
from fire_perception.camera.video import VideoReader
from support.images import make_fire_image, write_image, write_video
from support.videos import encode_video, get_image_number, make_numbered_images

IMAGES = make_numbered_images(30)


def read_video(path):
    video = VideoReader(path)
    images, times_s = zip(*video, strict=True)
    return video, list(map(get_image_number, images)), times_s


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"clip.{suffix}", "libx264") for suffix in ("mp4", "mkv", "flv", "ts", "h264", "nut", "avi")),
        ("clip.hevc", "libx265"),
        ("clip.asf", "wmv2"),
        ("clip.mpg", "mpeg2video"),
        ("clip.y4m", "rawvideo"),
    ],
)
def test_every_container_gives_all_frames_at_their_times(tmp_path, name, codec):
    path = encode_video(tmp_path / name, IMAGES, codec)
    video, numbers, times_s = read_video(path)
    assert numbers == list(range(30)) and times_s == pytest.approx(np.arange(30) / 10, abs=0.002)
    assert not video.list_warnings() and is_video(path.rename(tmp_path / "clip.unknown"))


def test_variable_frame_rate_keeps_its_timestamps(tmp_path):
    video, _, times_s = read_video(encode_video(tmp_path / "clip.mkv", IMAGES[:5], timestamps=[50, 51, 52, 60, 200]))
    assert times_s == pytest.approx([0, 0.1, 0.2, 1, 15]) and not video.list_warnings()


@pytest.mark.parametrize("name", ["clip.mkv", "clip.flv"])
def test_forward_timestamp_jump_is_excluded(tmp_path, name):
    timestamps = [index + 864_000 * (index > 14) for index in range(30)]
    video, _, times_s = read_video(encode_video(tmp_path / name, IMAGES, timestamps=timestamps))
    assert times_s == pytest.approx(np.arange(30) / 10) and video.duration_s == pytest.approx(3)
    assert "jumps by +86400" in video.list_warnings()[0] and not video.is_incomplete


def test_concatenated_transport_streams_play_in_sequence(tmp_path):
    path = encode_video(tmp_path / "clip.ts", IMAGES)
    path.write_bytes(2 * path.read_bytes())
    _, numbers, times_s = read_video(path)
    assert numbers == 2 * list(range(30)) and times_s == pytest.approx(np.arange(60) / 10)


@pytest.mark.parametrize("size", [(64, 48), (1280, 720)])
def test_decoding_continues_after_a_corrupt_packet(tmp_path, size):
    path = encode_video(tmp_path / "clip.mp4", make_numbered_images(30, size))
    with av.open(str(path)) as container:
        position = list(container.demux())[4].pos
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * 8)
    video, numbers, times_s = read_video(path)
    assert numbers[-20:] == list(range(10, 30)) and times_s[-1] == pytest.approx(2.9)
    assert "corrupt packet" in video.list_warnings()[0] and not video.is_incomplete


def test_longer_audio_is_not_truncation(tmp_path):
    video, numbers, _ = read_video(encode_video(tmp_path / "clip.mkv", IMAGES, audio_s=6))
    assert len(numbers) == 30 and not video.list_warnings()


@pytest.mark.parametrize("name", ["clip.mkv", "clip.avi", "clip.flv"])
def test_truncation_is_reported(tmp_path, name):
    noise = list(np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8))
    path = encode_video(tmp_path / name, noise)
    os.truncate(path, path.stat().st_size // 2)
    video, _, _ = read_video(path)
    assert video.is_incomplete and "truncated" in video.list_warnings()[-1]


def test_name_and_metadata_need_not_be_utf8(tmp_path):
    path = write_video(tmp_path / os.fsdecode(b"caf\xe9: 100%d.mkv"), IMAGES)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    assert read_video(path)[1] == list(range(30))


def test_ten_bit_hdr_video_is_converted(tmp_path):
    hlg = {"color_trc": 18, "color_primaries": 9, "colorspace": 9}
    image, _ = next(
        iter(VideoReader(encode_video(tmp_path / "a.mp4", IMAGES, "libx265", pix_fmt="yuv420p10le", **hlg)))
    )
    np.testing.assert_allclose(image[:, 32:], IMAGES[0][:, 32:], atol=20)


@pytest.mark.parametrize(("matrix", "quarter_turns"), [((1, 0), 0), ((0, 1), -1), ((-1, 0), 2), ((0, -1), 1)])
def test_rotation_applies_at_every_size(tmp_path, matrix, quarter_turns):
    source = cv2.resize(make_fire_image(), (640, 360))
    path = encode_video(tmp_path / "clip.mp4", [source])
    data, (cosine, sine) = bytearray(path.read_bytes()), matrix
    struct.pack_into(
        ">5i", data, data.index(b"tkhd") + 44, *(value << 16 for value in (cosine, sine, 0, -sine, cosine))
    )
    path.write_bytes(data)
    image, _ = next(VideoReader(path).read_frames())
    expected = np.rot90(source, quarter_turns)
    size = expected.shape[1] // 4, expected.shape[0] // 4
    resized = resize_image(image, size)
    assert image.shape == expected.shape and cv2.absdiff(image[:], expected.copy()).mean() < 5
    assert cv2.absdiff(resized, cv2.resize(np.asarray(image), size)).mean() < 2


def test_playlist_opens_no_other_file_or_address(tmp_path):
    segment = encode_video(tmp_path / "segment.ts", IMAGES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        url = f"http://127.0.0.1:{server.getsockname()[1]}/segment.ts"
        for index, text in enumerate([hls.format(url), hls.format(segment), "ffconcat version 1.0\nfile segment.ts\n"]):
            for path in (tmp_path / f"{index}.m3u8", tmp_path / f"{index}.mp4"):
                path.write_text(text)
                with pytest.raises(FireError, match="not a video"):
                    read_video(path)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.filterwarnings("error")
def test_stalled_stream_times_out_after_its_frames(tmp_path):
    data, numbers = encode_video(tmp_path / "clip.ts", 4 * IMAGES).read_bytes(), []
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:

        def send_video():
            connection, _ = server.accept()
            connection.sendall(data)
            return connection

        sender = pool.submit(send_video)
        with pytest.raises(SourceLostError, match="stalled"):
            for image, _ in LiveVideoReader(0.3).read_stream(f"TCP://127.0.0.1:{server.getsockname()[1]}"):
                numbers.append(get_image_number(image))
        sender.result().close()
    assert numbers[:60] == 2 * list(range(30))


def test_other_files_are_not_videos(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "notes.nfo").write_text("Fire drill on Tuesday.\n" * 100)
    (tmp_path / "noise.bin").write_bytes(np.random.default_rng(0).bytes(50_000))
    write_image(tmp_path / "thumbnail.jpg", IMAGES[0]).rename(tmp_path / "thumbnail.thm")
    assert not any(map(is_video, tmp_path.iterdir()))


def test_many_skipped_files_are_counted_by_suffix(tmp_path):
    (warning,) = describe_skipped_files({tmp_path / f"{index}.txt": "a label" for index in range(25)})
    assert "a label" in warning and "19.txt" in warning and warning.endswith("5 more *.txt")
