# Not built or run on hardware. From the repository root: docker build -f deploy/Dockerfile -t fire-perception .
# The default base runs on the CPU. For the GPU, set BASE to a JetPack image with ROS, TensorRT and cuda-python.
ARG BASE=ros:humble-ros-base
FROM ${BASE}
SHELL ["/bin/bash", "-c"]
RUN apt-get update && apt-get install -y --no-install-recommends \
      build-essential cmake python3-numpy python3-opencv python3-venv "ros-${ROS_DISTRO}-vision-msgs" \
      gstreamer1.0-tools gstreamer1.0-plugins-base gstreamer1.0-plugins-good \
    && rm -rf /var/lib/apt/lists/*
COPY . /opt/fire-perception
RUN source "/opt/ros/${ROS_DISTRO}/setup.bash" && make -C /opt/fire-perception setup
# ROS has no authentication by default, so other hosts could call fire/clear. Humble reads only the second variable.
ENV ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_LOCALHOST_ONLY=1
ENV FIRE_STATE_DIR=/data/state FIRE_CACHE_DIR=/data/cache
VOLUME /data
ENTRYPOINT ["/bin/bash", "-c", "source /opt/ros/${ROS_DISTRO}/setup.bash && exec /opt/fire-perception/.venv/bin/fire \"$@\"", "fire"]
CMD ["run"]
