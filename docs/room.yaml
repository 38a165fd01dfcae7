image_width: 960
image_height: 720
camera_name: room
camera_matrix:
  rows: 3
  cols: 3
  data: [660.7, 0, 479.5, 0, 660.7, 359.5, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0, 0, 0, 0, 0]
