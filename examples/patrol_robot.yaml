# A patrol robot with three color cameras and one thermal camera, each on its own driver's topics.
# docs/patrol-robot.md explains it. Replace the topics with yours.
/**/fusion:
  ros__parameters:
    cameras: [front, left, right]
    sensors: [flame, smoke, front/heat]  # only `front` has a thermal camera
    use_ground_plane: true  # locates a fire on the floor while the robot is parked

/**/front/*:
  ros__parameters:
    camera_topic: /realsense/color/image_raw
    thermal_topic: /lepton/temperature
    thermal_info_topic: /lepton/info  # needed only if it is not `camera_info` beside the image

/**/left/*:
  ros__parameters:
    camera_topic: /usb_cam_0/image_raw

/**/right/*:
  ros__parameters:
    camera_topic: /usb_cam_1/image_raw

/**/notifier:
  ros__parameters:
    robot_id: patrol-1
    # webhook_urls: ["https://control.example.com/fire"]
