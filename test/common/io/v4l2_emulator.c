// An LD_PRELOAD library that answers V4L2 ioctls on a pseudo-terminal, so that OpenCV's V4L2 back end runs unchanged.
// Each byte written to the terminal's master makes one frame available; open, poll and disconnection are the kernel's.
//   V4L2_EMULATOR_FRAME     the file with the bytes of every frame
//   V4L2_EMULATOR_FORMAT    the only supported format, as "WIDTHxHEIGHT:FOURCC"
//   V4L2_EMULATOR_METADATA  optional: a terminal that acts as a UVC metadata node
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_OFFSET 0x7ee00000  // identifies the frame buffer in mmap

static unsigned queued_buffers;  // a bit mask

static int fail(int error) {
  errno = error;
  return -1;
}

static unsigned get_frame_size(void) {
  struct stat status;
  return stat(getenv("V4L2_EMULATOR_FRAME"), &status) ? 0 : status.st_size;
}

static void fill_format(struct v4l2_pix_format *format) {
  sscanf(getenv("V4L2_EMULATOR_FORMAT"), "%ux%u:%4c", &format->width, &format->height, (char *)&format->pixelformat);
  format->bytesperline = 2 * format->width;
  format->sizeimage = get_frame_size();
}

static int query_capability(int descriptor, struct v4l2_capability *capability) {
  const char *metadata_path = getenv("V4L2_EMULATOR_METADATA");
  int is_metadata = metadata_path && !strcmp(metadata_path, ttyname(descriptor));
  memset(capability, 0, sizeof *capability);
  strcpy((char *)capability->card, "Emulated camera");
  // As in uvcvideo, `capabilities` describes both nodes together.
  capability->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_META_CAPTURE | V4L2_CAP_STREAMING | V4L2_CAP_DEVICE_CAPS;
  capability->device_caps = (is_metadata ? V4L2_CAP_META_CAPTURE : V4L2_CAP_VIDEO_CAPTURE) | V4L2_CAP_STREAMING;
  return 0;
}

static int dequeue_buffer(int descriptor, struct v4l2_buffer *buffer) {
  char byte;
  struct timespec now;
  if (!queued_buffers) return fail(EINVAL);
  ssize_t byte_count = read(descriptor, &byte, 1);
  if (byte_count != 1) return fail(byte_count < 0 && errno == EAGAIN ? EAGAIN : ENODEV);
  clock_gettime(CLOCK_MONOTONIC, &now);
  buffer->index = __builtin_ctz(queued_buffers);
  queued_buffers &= queued_buffers - 1;
  buffer->length = buffer->bytesused = get_frame_size();
  buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);
  if (_IOC_TYPE(request) != 'V') return syscall(SYS_ioctl, descriptor, request, argument);
  if (!isatty(descriptor)) return fail(ENODEV);
  struct v4l2_buffer *buffer = argument;
  switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
      return query_capability(descriptor, argument);
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
      fill_format(&((struct v4l2_format *)argument)->fmt.pix);
      return 0;
    case VIDIOC_QUERYBUF:
      buffer->length = get_frame_size();
      buffer->m.offset = BUFFER_OFFSET;
      return 0;
    case VIDIOC_QBUF:
      queued_buffers |= 1u << buffer->index;
      return 0;
    case VIDIOC_DQBUF:
      return dequeue_buffer(descriptor, buffer);
    case VIDIOC_STREAMOFF:
      queued_buffers = 0;
      return 0;
    case VIDIOC_REQBUFS:
    case VIDIOC_STREAMON:
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM:
      return 0;
    default:
      return fail(EINVAL);
  }
}

void *mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset) {
  if (offset != BUFFER_OFFSET || !isatty(descriptor))
    return (void *)syscall(SYS_mmap, address, length, protection, flags, descriptor, offset);
  int frame_descriptor = open(getenv("V4L2_EMULATOR_FRAME"), O_RDWR);
  void *mapping = (void *)syscall(SYS_mmap, address, length, protection, flags, frame_descriptor, 0);
  close(frame_descriptor);
  return mapping;
}

void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));
