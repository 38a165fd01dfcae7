"""Line segments, room axes and focal length."""
